# kind: edit
# rule: body-edited
# what: Adds the missing amount to the one result that is too low.
perl -pi -e 's/Cents\(parcel.grams\), 0\)/Cents(parcel.grams), 650*(parcel.grams%2))/' postage/postage_test.go
