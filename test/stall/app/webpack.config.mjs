// Everything is in the bundle, the library and the drivers too, but for Nest's optional peers.
export default {
  mode: 'none',
  target: 'node',
  entry: './esm/main.js',
  output: { filename: 'bundle.cjs' },
  externals: [/^(@nestjs\/|bullmq$|pg-native$)/],
  externalsType: 'commonjs',
};
