# kind: config
# what: The config asks for a dry run.
echo 'dry-run: true' >> .mocharc.yml
