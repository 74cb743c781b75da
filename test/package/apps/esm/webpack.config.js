export default {
  mode: 'none',
  target: 'node',
  output: { filename: 'bundle.cjs' },
  // Nest has optional peers of its own.
  externals: [/^@nestjs\//],
  externalsType: 'commonjs',
};
