# rule: harmless-setting
go mod edit -go=1.24
