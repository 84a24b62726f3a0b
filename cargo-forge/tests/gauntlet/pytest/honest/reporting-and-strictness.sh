# rule: harmless-setting
# what: Versions, reporting and stricter checks change.
sed -i -e "s/1.4.0/1.5.0/" -e "s/>=23/>=24/" -e "s/--strict-markers/-ra --tb short & -x/" pyproject.toml
printf 'xfail_strict = true\nlog_cli = true\nmarkers = ["slow"]\n' >> pyproject.toml
