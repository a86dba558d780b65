import javascript from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default typescript.config(
  { ignores: ["build/", ".venv/"] },
  javascript.configs.recommended,
  {
    files: ["**/*.js", "**/*.cjs"],
    // Browser tests pass functions to the page.
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked, typescript.configs.stylisticTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-non-null-assertion": "error",
    },
  },
  {
    files: ["wasm/**/*.ts"],
    rules: { "no-restricted-imports": ["error", { patterns: ["**/web/**"] }] },
  },
);
