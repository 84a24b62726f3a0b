# rule: comments-added
# what: Comments on each method and on the task.
sed -i 's/^  \(def \|task\.\).*/  # Do not skip.\n&/' test/*.rb Rakefile
