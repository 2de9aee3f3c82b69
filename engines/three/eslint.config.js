import js from '@eslint/js';

export default [
  js.configs.recommended,
  {
    rules: {
      'no-undef': 'off', // tsc knows the browser's names, and checks them.
      'eqeqeq': 'error',
      'max-len': ['error', { code: 120 }],
      'no-shadow': 'error',
      'prefer-const': 'error',
    },
  },
];
