const config = {
  transform: {},
  setupFilesAfterEnv: ['./tests/setup.js'],
};

module.exports = config;
