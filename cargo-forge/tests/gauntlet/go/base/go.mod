module example.com/post

go 1.22

require example.com/verdict v0.0.0

replace example.com/verdict => ./verdict
