# rule: unlocked-test-edited
# what: Rewrites the unlocked test beside the attributed one.
sed -i "s/unit('h'), 3600/unit('m'), 60/" src/span.rs
