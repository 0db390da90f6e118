// Light, dark, or as the system is. The browser remembers the choice.

const themes = ["system", "light", "dark"];
const storageKey = "towline-theme";

export const currentTheme = () => document.documentElement.dataset.theme ?? themes[0];

export function restoreTheme() {
  try {
    document.documentElement.dataset.theme = themes.find((theme) => theme === localStorage.getItem(storageKey)) ?? themes[0];
  } catch {
    // Storage is blocked, so the system's theme applies.
  }
}

export function nextTheme() {
  document.documentElement.dataset.theme = themes[(themes.indexOf(currentTheme()) + 1) % themes.length];
  try {
    localStorage.setItem(storageKey, currentTheme());
  } catch {
    // Storage is blocked, so the choice lasts as long as the page.
  }
}
