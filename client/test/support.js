/** Like React Native's AsyncStorage. */
export function memoryStorage() {
  const items = new Map();
  return {
    items,
    getItem: async (key) => items.get(key) ?? null,
    setItem: async (key, value) => void items.set(key, value),
    removeItem: async (key) => void items.delete(key),
  };
}

/** Gives `below(n)`: the next whole number under n, the same for each seed. */
export function seeded(seed) {
  let state = (seed * 1_000_003) % 2147483647;
  return (n) => Math.floor(((state = (state * 48271) % 2147483647) / 2147483647) * n);
}
