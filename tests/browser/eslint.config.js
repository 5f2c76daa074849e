import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["tests/**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  // The page joins its scripts into one, so tsc, which sees them all, checks for undefined names.
  { files: ["crates/**/*.js"], languageOptions: { sourceType: "script" }, rules: { "no-undef": "off" } },
];
