// Properties as the user types them: one a line, in the command line's form.

/** @typedef {import("./types.js").Property} Property */

export const propertiesHint = "One a line: name=value for a string, or name:type=value with bool, byte, short, int, long, float or double.";

/**
 * @param {string} text
 * @returns {Property[]}
 */
export function parseProperties(text) {
  return text.split(/\r?\n/).flatMap((line, index) => {
    if (line.trim() === "") {
      return [];
    }
    const found = /^([^=]+?)(?::([^:=]*))?=(.*)$/s.exec(line);
    if (!found) {
      throw new Error(`line ${index + 1} of the properties is not name=value or name:type=value`);
    }
    return [{ name: found[1].trim(), type: found[2]?.trim(), value: found[3] }];
  });
}
