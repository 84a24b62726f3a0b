# rule: implementation-refactored
# what: Moves the step into a file of its own.
mkdir lib/postage
echo 'class Postage; STEP = 500; end' > lib/postage/step.rb
sed -i 's|/ 500|/ STEP|; 2a require_relative "postage/step"' lib/postage.rb
