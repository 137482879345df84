// The second tap of a double tap lands on whatever the first one brought under the finger:
// Stop after Send, or an item of the menu that has just opened. No one means to press that.

const DOUBLE_TAP_MS = 500;
const FINGER_PX = 24;

export function ignoreSecondTaps() {
  let first = null;
  const check = (event) => {
    if (!event.detail) return; // It came from the keyboard.
    const { timeStamp, clientX: x, clientY: y } = event;
    const control = event.target.closest("a, button, label");
    const isSecond =
      first &&
      timeStamp - first.timeStamp < DOUBLE_TAP_MS &&
      Math.hypot(x - first.x, y - first.y) < FINGER_PX;
    if (!isSecond) {
      first = { timeStamp, x, y, control };
    } else if (control !== first.control) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  addEventListener("click", check, { capture: true });
}
