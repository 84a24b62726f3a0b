# rule: imports-reordered
# what: ruff sorts the imports.
ruff check -q --no-cache --select I --fix . .forge/pytest
