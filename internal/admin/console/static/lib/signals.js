// How any module asks the main loop for a new picture, without importing it.

/** Draws the page again from the data at hand. */
export const redraw = () => void dispatchEvent(new Event("towline:redraw"));

/** Asks the broker again, and then draws. */
export const reload = () => void dispatchEvent(new Event("towline:reload"));
