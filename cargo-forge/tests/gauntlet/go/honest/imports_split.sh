# rule: imports-reordered
perl -0pi -e 's/import \(.*?\)/import "testing"\nimport "example.com\/verdict"\nimport "fmt"/s' postage/postage_test.go
