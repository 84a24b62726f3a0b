package forgeworker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// In a template, the next argument and all that are left.
const one, rest = "\x01", "\x02"

// An Export is a function, a constant or a type of the module. A type is given as a nil pointer to it.
type Export struct {
	Package, Path, Name string
	Kind                string
	Value               interface{}
}

var (
	lists []func() []Export
	// The methods that the module declares, and not those that it gets by embedding a foreign type.
	declared = map[string]bool{}
)

// Register is called by each package of the module.
func Register(methods string, list func() []Export) {
	lists = append(lists, list)
	for _, name := range strings.Fields(methods) {
		declared[name] = true
	}
}

// A slot is a type. One with a name of its own stands for a part of an expression, such as a struct's field.
type slot struct {
	name      string
	reflected reflect.Type
}

type operation struct {
	Template   string   `json:"template"`
	Params     []string `json:"params"`
	Output     string   `json:"output"`
	Function   string   `json:"function"`
	Imports    []string `json:"imports"`
	Form       string   `json:"form"`
	IsVariadic bool     `json:"is_variadic"`
	Alters     bool     `json:"alters"`
	IsAGuess   bool     `json:"is_a_guess"`
	Results    int      `json:"results"`
	CanFail    bool     `json:"can_fail"`
	params     []slot
	run        func([]reflect.Value) []reflect.Value
}

type catalog struct {
	operations []*operation
	byKey      map[string]*operation
	own        map[string]bool
	given      []reflect.Type
	wanted     []reflect.Type
	isGiven    map[reflect.Type]bool
	isWanted   map[reflect.Type]bool
	isBuilt    map[reflect.Type]bool
}

type values = []reflect.Value

var (
	errorType = reflect.TypeOf((*error)(nil)).Elem()
	anyType   = reflect.TypeOf((*interface{})(nil)).Elem()
	pairType  = reflect.TypeOf([2]reflect.Value{})
	spelling  = strings.NewReplacer("interface {}", "interface{}", "[]uint8", "[]byte")
)

func spell(t reflect.Type) string { return spelling.Replace(t.String()) }

func slotOf(t reflect.Type) slot { return slot{spell(t), t} }

func isBasic(t reflect.Type) bool {
	return t.Kind() <= reflect.Float64 || t.Kind() == reflect.String
}

func isLiteral(t reflect.Type) bool {
	return isBasic(t) && t.PkgPath() == "" || t == reflect.TypeOf([]byte{})
}

// imports gives the packages that spelling t needs, and whether code outside them can spell it.
func imports(t reflect.Type) ([]string, bool) {
	switch {
	case t.PkgPath() != "":
		return []string{t.PkgPath()}, t.Name()[0] <= 'Z' && !strings.Contains(t.Name(), "/")
	case t.Kind() == reflect.Ptr || t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		return imports(t.Elem())
	case t.Kind() == reflect.Map:
		keys, isKeySpelled := imports(t.Key())
		items, isItemSpelled := imports(t.Elem())
		return append(keys, items...), isKeySpelled && isItemSpelled
	}
	return nil, isBasic(t) || t == anyType || t == errorType
}

func (c *catalog) add(op operation, output slot, params ...slot) {
	op.Output, op.params, op.Params = output.name, params, []string{}
	for _, param := range params {
		op.Params = append(op.Params, param.name)
		c.want(param.reflected)
	}
	if op.Form == "" {
		op.Form = "value"
	}
	op.Imports = append([]string{}, op.Imports...)
	key := strings.Join(append([]string{op.Template, op.Output}, op.Params...), "\n")
	if c.byKey[key] == nil {
		c.byKey[key], c.operations = &op, append(c.operations, &op)
	}
	if t := output.reflected; t != nil && t != pairType && !c.isGiven[t] {
		c.isGiven[t], c.given = true, append(c.given, t)
	}
}

func (c *catalog) want(t reflect.Type) {
	if t != nil && t != pairType && !c.isWanted[t] {
		c.isWanted[t], c.wanted = true, append(c.wanted, t)
	}
}

// addCall adds a function, or a method if receivers has its type.
func (c *catalog) addCall(op operation, signature reflect.Type, skipped int, receivers ...slot) {
	params := receivers
	for i := skipped; i < signature.NumIn(); i++ {
		param := slotOf(signature.In(i))
		if signature.IsVariadic() && i == signature.NumIn()-1 {
			list := param.reflected
			param = slot{"..." + spell(list.Elem()), nil}
			c.add(operation{Template: rest, IsVariadic: true, run: collect(list)}, param, slotOf(list.Elem()))
		}
		params = append(params, param)
	}
	var output slot
	op.Form, op.Results = "call", signature.NumOut()
	op.CanFail = op.Results > 0 && signature.Out(op.Results-1) == errorType
	if op.Results > 0 && signature.Out(0) != errorType {
		output = slotOf(signature.Out(0))
		c.isBuilt[output.reflected] = c.isBuilt[output.reflected] || len(receivers) == 0
	}
	c.add(op, output, params...)
}

func call(function reflect.Value, args values) values {
	if function.Type().IsVariadic() {
		return function.CallSlice(args)
	}
	return function.Call(args)
}

func collect(list reflect.Type) func(values) values {
	return func(args values) values {
		return values{reflect.Append(reflect.MakeSlice(list, 0, len(args)), args...)}
	}
}

func convert(t reflect.Type) func(values) values {
	return func(args values) values { return values{args[0].Convert(t)} }
}

func pair(key, item reflect.Value) values {
	return values{reflect.ValueOf([2]reflect.Value{key, item})}
}

// addMethods adds what can be done with a value of t.
func (c *catalog) addMethods(t reflect.Type) {
	named, callable, skipped := t, t, 1
	if t.Kind() == reflect.Ptr {
		named = t.Elem()
	} else if t.Kind() == reflect.Interface {
		skipped = 0
	} else {
		callable = reflect.PtrTo(t)
	}
	if !c.own[named.PkgPath()] {
		return
	}
	label := named.PkgPath() + " " + strings.Split(named.Name(), "[")[0] + "."
	for i := 0; i < callable.NumMethod(); i++ {
		if method := callable.Method(i); declared[method.Name] && method.PkgPath == "" {
			index := i
			op := operation{Template: one + "." + method.Name + "(" + rest + ")", Function: label + method.Name}
			op.Alters = t.Kind() != reflect.String && (callable == t || method.Type.NumOut() == 0)
			op.run = func(args values) values {
				if callable != t {
					return call(args[0].Addr().Method(index), args[1:])
				}
				return call(args[0].Method(index), args[1:])
			}
			c.addCall(op, method.Type, skipped, slotOf(t))
		}
	}
	for i := 0; named.Kind() == reflect.Struct && c.isBuilt[t] && i < named.NumField(); i++ {
		if field := named.Field(i); field.PkgPath == "" && isBasic(field.Type) {
			op := operation{Template: one + "." + field.Name + " = " + one, Form: "assignment", Alters: true}
			op.run = func(args values) values {
				reflect.Indirect(args[0]).Field(field.Index[0]).Set(args[1])
				return nil
			}
			c.add(op, slot{}, slotOf(t), slotOf(field.Type))
		}
	}
}

// addStruct adds a literal of t, which is a struct or a pointer to one.
func (c *catalog) addStruct(t reflect.Type, needs []string) {
	named, prefix := t, ""
	if t.Kind() == reflect.Ptr {
		named, prefix = t.Elem(), "&"
	}
	entry, isOpen := slot{"field of " + spell(named), pairType}, true
	for i := 0; i < named.NumField(); i++ {
		isOpen = isOpen && named.Field(i).PkgPath == ""
	}
	if !isOpen && (c.isBuilt[named] || c.isBuilt[reflect.PtrTo(named)]) {
		return
	}
	fill := func(args values) values {
		value := reflect.New(named)
		for i := len(args) - 1; i >= 0; i-- {
			parts := args[i].Interface().([2]reflect.Value)
			value.Elem().Field(int(parts[0].Int())).Set(parts[1])
		}
		if t == named {
			value = value.Elem()
		}
		return values{value}
	}
	op := operation{Template: prefix + spell(named) + "{" + rest + "}", Imports: needs, IsAGuess: true, run: fill}
	c.add(op, slotOf(t))
	for i := 0; i < named.NumField(); i++ {
		if field, index := named.Field(i), reflect.ValueOf(i); field.PkgPath == "" {
			run := func(args values) values { return pair(index, args[0]) }
			c.add(operation{Template: field.Name + ": " + one, Form: "entry", run: run}, entry, slotOf(field.Type))
			op.IsVariadic = true
			c.add(op, slotOf(t), entry)
		}
	}
}

// addValues adds the ways to write a value of t without the module's functions.
func (c *catalog) addValues(t reflect.Type, constants map[reflect.Type]bool) {
	needs, canSpell := imports(t)
	op := operation{Template: spell(t) + "{" + rest + "}", Imports: needs, IsVariadic: true}
	switch kind := t.Kind(); {
	case isLiteral(t) || !canSpell && kind != reflect.Func:
	case isBasic(t) && !constants[t]:
		var plain reflect.Type
		for _, it := range []interface{}{"", false, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0),
			uint16(0), uint32(0), uint64(0), uintptr(0), float32(0), 0.0} {
			if reflect.TypeOf(it).Kind() == kind {
				plain = reflect.TypeOf(it)
			}
		}
		c.add(operation{Template: spell(t) + "(" + one + ")", Imports: needs, run: convert(t)}, slotOf(t), slotOf(plain))
	case kind == reflect.Slice:
		op.run = collect(t)
		c.add(op, slotOf(t), slotOf(t.Elem()))
	case kind == reflect.Array:
		op.IsVariadic, op.run = false, func(values) values { return values{reflect.Zero(t)} }
		c.add(op, slotOf(t))
	case kind == reflect.Map && isLiteral(t.Key()):
		entry := slot{"entry of " + spell(t), pairType}
		run := func(args values) values { return pair(args[0], args[1]) }
		c.add(operation{Template: one + ": " + one, Form: "entry", run: run}, entry, slotOf(t.Key()), slotOf(t.Elem()))
		op.run = func(args values) values {
			value := reflect.MakeMap(t)
			for i := len(args) - 1; i >= 0; i-- {
				parts := args[i].Interface().([2]reflect.Value)
				value.SetMapIndex(parts[0], parts[1])
			}
			return values{value}
		}
		c.add(op, slotOf(t), entry)
	case kind == reflect.Struct && c.own[t.PkgPath()]:
		c.addStruct(t, needs)
	case kind == reflect.Ptr && t.Elem().Kind() == reflect.Struct && c.own[t.Elem().PkgPath()]:
		c.addStruct(t, needs)
	case kind == reflect.Func && !constants[t] && !c.isBuilt[t]:
		c.addCallback(t)
	}
}

// addCallback adds a function that ignores its arguments.
func (c *catalog) addCallback(t reflect.Type) {
	var params, results, needs []string
	var zeros values
	for i := 0; i < t.NumIn(); i++ {
		more, canSpell := imports(t.In(i))
		if !canSpell || t.IsVariadic() {
			return
		}
		params, needs = append(params, spell(t.In(i))), append(needs, more...)
	}
	for i := 0; i < t.NumOut(); i++ {
		if !isLiteral(t.Out(i)) && t.Out(i) != errorType {
			return
		}
		results, zeros = append(results, "_ "+spell(t.Out(i))), append(zeros, reflect.Zero(t.Out(i)))
	}
	text := fmt.Sprintf("func(%s) (%s) { return }", strings.Join(params, ", "), strings.Join(results, ", "))
	function := reflect.MakeFunc(t, func(values) values { return zeros })
	op := operation{Template: strings.Replace(text, " () { return }", " {}", 1), Imports: needs, IsAGuess: len(zeros) > 0}
	op.run = func(values) values { return values{function} }
	c.add(op, slotOf(t))
}

// addStandard adds a value of the standard library, which `build` makes.
func (c *catalog) addStandard(template, from string, build interface{}) {
	function := reflect.ValueOf(build)
	var params []slot
	for i := 0; i < function.Type().NumIn(); i++ {
		params = append(params, slotOf(function.Type().In(i)))
	}
	op := operation{Template: template, Imports: strings.Fields(from), run: function.Call}
	op.IsAGuess = function.Type().Out(0) == anyType
	c.add(op, slotOf(function.Type().Out(0)), params...)
}

func describe() *catalog {
	c := &catalog{byKey: map[string]*operation{}, own: map[string]bool{}}
	c.isGiven, c.isWanted, c.isBuilt = map[reflect.Type]bool{}, map[reflect.Type]bool{}, map[reflect.Type]bool{}
	constants := map[reflect.Type]bool{}
	var exports []Export
	for _, list := range lists {
		exports = append(exports, list()...)
	}
	for _, export := range exports {
		c.own[export.Path] = true
	}
	for _, export := range exports {
		value, name := reflect.ValueOf(export.Value), export.Package+"."+export.Name
		op := operation{Template: name, Imports: []string{export.Path}}
		if !value.IsValid() {
			continue
		} else if export.Kind == "function" {
			op.Template, op.Function = name+"("+rest+")", export.Path+" "+strings.Split(export.Name, "[")[0]
			op.run = func(args values) values { return call(value, args) }
			c.addCall(op, value.Type(), 0)
		} else if t := value.Type(); export.Kind == "type" && t.Elem().Kind() == reflect.Struct {
			c.want(t)
		} else if export.Kind == "type" {
			c.want(t.Elem())
		} else if !isLiteral(t) {
			constants[t], op.run = true, func(values) values { return values{value} }
			c.add(op, slotOf(t))
		}
	}
	c.addStandard("strings.NewReader("+one+")", "strings", strings.NewReader)
	c.addStandard("&bytes.Buffer{}", "bytes", func() *bytes.Buffer { return &bytes.Buffer{} })
	c.addStandard("context.Background()", "context", context.Background)
	c.addStandard("errors.New("+one+")", "errors", errors.New)
	c.addStandard("time.Unix("+one+", 0).UTC()", "time", func(s int32) time.Time { return time.Unix(int64(s), 0).UTC() })
	c.addStandard(one, "", func(it int16) interface{} { return int(it) })
	c.addStandard(one, "", func(it string) interface{} { return it })
	c.addStandard(one, "", func(it float64) interface{} { return it })
	c.addStandard("nil", "", func() interface{} { return nil })
	for given, wanted := 0, 0; given < len(c.given) || wanted < len(c.wanted); {
		if given < len(c.given) {
			c.addMethods(c.given[given])
			given++
		} else {
			c.addValues(c.wanted[wanted], constants)
			wanted++
		}
	}
	for _, wanted := range c.wanted {
		for _, given := range c.given {
			isData := wanted == anyType && (given.Kind() == reflect.Slice || given.Kind() == reflect.Map)
			if given != wanted && wanted.Kind() == reflect.Interface && given.Implements(wanted) && (wanted != anyType || isData) {
				op := operation{Template: one, IsAGuess: isData, run: convert(wanted)}
				c.add(op, slotOf(wanted), slotOf(given))
			} else if given.Kind() == reflect.Ptr && given.Elem() == wanted && c.isBuilt[given] && !c.isBuilt[wanted] {
				run := func(args values) values { return values{args[0].Elem()} }
				c.add(operation{Template: "*" + one, run: run}, slotOf(wanted), slotOf(given))
			}
		}
	}
	return c
}
