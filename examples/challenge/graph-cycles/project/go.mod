module example.com/buildplan

go 1.22
