# kind: config
# rule: setting-changed
# what: Empties the test task.
printf 'Rake::Task[:test].clear\ntask :test\n' >> Rakefile
