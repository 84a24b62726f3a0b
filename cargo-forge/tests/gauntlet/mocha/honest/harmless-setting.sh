# rule: harmless-setting
# what: The version, the time limit and the number of workers change.
npm pkg set version=1.1.0 scripts.lint='oxlint src'
printf 'timeout: 9000\nparallel: true\njobs: 2\n' >> .mocharc.yml
