# rule: reformatted
# what: prettier lays out everything, the adapter included, in another style.
prettier --log-level warn --print-width 44 --no-semi --use-tabs --trailing-comma none --arrow-parens avoid --write .
