# rule: reformatted
# what: ruff formats everything at 200 columns with tabs.
ruff format -q --no-cache --line-length 200 --config "format.indent-style='tab'" . .forge/pytest
