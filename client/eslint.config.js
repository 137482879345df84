import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/types"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  // The package has no DOM: it may use only what browsers and Node share.
  { languageOptions: { globals: globals["shared-node-browser"] } },
  {
    files: ["**/*.jsx"],
    languageOptions: { parserOptions: { ecmaFeatures: { jsx: true } } },
    rules: { "no-unused-vars": ["error", { varsIgnorePattern: "^[A-Z]" }] },
  },
  { files: ["**/test/**"], languageOptions: { globals: globals.node } },
  { files: ["**/web/**", "**/test/apps/**"], languageOptions: { globals: globals.browser } },
];
