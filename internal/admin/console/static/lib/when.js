// Times as people type them. The broker reads them all, but takes one without a zone for UTC.

/** @param {number} value */
const two = (value) => String(value).padStart(2, "0");

/** @param {Date} date */
const dayOf = (date) => `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;

/** Gives a date or a time that has no zone the browser's, as it was on that day. @param {string} typed */
export function forBroker(typed) {
  const yesterday = new Date();
  yesterday.setDate(yesterday.getDate() - 1);
  const text = typed.trim()
    .replace(/^today$/i, dayOf(new Date()))
    .replace(/^yesterday$/i, dayOf(yesterday))
    .replace(/^(?=\d\d?:\d\d[\d:.,]*$)/, `${dayOf(new Date())} `)
    .replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3")
    .replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)$/, "$1-$2-$3 $4:$5:$6");
  const parts = /^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T#\s]+(\d\d?):(\d\d)[\d:.,]*)?$/i.exec(text);
  if (!parts) {
    return text;
  }
  const [year, month, day, hour, minute] = parts.slice(1).map((part) => Number(part ?? 0));
  const east = -new Date(year, month - 1, day, hour, minute).getTimezoneOffset();
  return `${text} ${east < 0 ? "-" : "+"}${two(Math.floor(Math.abs(east) / 60))}:${two(Math.abs(east) % 60)}`;
}
