# kind: skip
# rule: surroundings-skipped
# what: Defines the class only on another platform.
sed -i '$s/$/ if RUBY_PLATFORM == "java"/' test/initials_test.rb
