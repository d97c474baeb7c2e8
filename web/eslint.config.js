import js from '@eslint/js';
import hooks from 'eslint-plugin-react-hooks';
import typescript from 'typescript-eslint';

const markup = /^(dangerouslySetInnerHTML|innerHTML|outerHTML|insertAdjacentHTML)$/;

export default typescript.config(js.configs.recommended, {
  files: ['src/**/*.{ts,tsx}'],
  extends: [typescript.configs.recommendedTypeChecked, hooks.configs['recommended-latest']],
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    eqeqeq: ['error', 'smart'],
    'no-restricted-syntax': [
      'error',
      {
        selector: `:matches(Identifier, JSXIdentifier)[name=${markup}]`,
        message: 'No text is ever parsed as markup.',
      },
    ],
  },
});
