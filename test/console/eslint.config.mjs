// The console's modules keep the rules of the Node test clients, and use their tools.
import { createRequire } from "node:module";
import common from "../interop/node/eslint.config.js";

const globals = createRequire(new URL("../interop/node/", import.meta.url))("globals");
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment", "write"];

export default [
  ...common.map((config) => ({ ...config, languageOptions: { globals: globals.browser } })),
  {
    rules: {
      "no-eval": "error",
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message: "Users' text stays text: use h and render." }))],
    },
  },
];
