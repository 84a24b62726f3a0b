mv postage/prices_test.go postage/helpers_test.go
