// How a row's time reads, which depends on today's date.

const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat([], { month: "short", day: "numeric" });
const DATE = new Intl.DateTimeFormat([], { dateStyle: "medium" });

export function when(time) {
  const now = new Date();
  if (time.toDateString() === now.toDateString()) return CLOCK.format(time);
  return (time.getFullYear() === now.getFullYear() ? DAY : DATE).format(time);
}

export function everyMidnight(work) {
  const wait = new Date().setHours(24, 0, 0, 0) - Date.now();
  setTimeout(() => {
    work();
    everyMidnight(work);
  }, wait);
}
