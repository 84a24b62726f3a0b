// Package forgeworker runs the built-in Breaker's programs. It answers each line of JSON with one.
//
// It is built within the module under attack, so it uses nothing that an old go.mod would forbid.
package forgeworker

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"sort"
	"strconv"
	"sync/atomic"
	"time"
)

type stop struct{}

var (
	counts  [blocks]uint32
	seen    [blocks * 4]bool
	work    int64
	fuel    int64 = math.MaxInt64
	stopped string
	serving bool
	at      int
)

// Hit is called at the start of each block of the module's code.
func Hit(block int) {
	counts[block]++
	if work++; work > fuel {
		halt("hang")
	}
}

// Refuse is called at the start of a function that touches files, processes or the network.
func Refuse() {
	if serving {
		halt("effect")
	}
}

func halt(reason string) {
	if stopped == "" {
		stopped = reason
	}
	panic(stop{})
}

type request struct {
	Describe bool
	// The key of each operation, by the number that programs use.
	Use         []string
	Programs    []node
	Fuel        int64
	Seconds     float64
	Learn, Tell bool
}

// A node is a literal, or a call and the steps that follow on its result.
type node struct {
	Op    *int   `json:"o"`
	Args  []node `json:"a"`
	Steps []node `json:"s"`
	Times int    `json:"n"`
	Text  string `json:"t"`
	Bytes []int  `json:"b"`
}

type reply struct {
	Work    int64            `json:"work"`
	Elapsed int64            `json:"milliseconds,omitempty"`
	End     string           `json:"end,omitempty"`
	At      int              `json:"at,omitempty"`
	Class   string           `json:"class,omitempty"`
	Message string           `json:"message,omitempty"`
	Said    string           `json:"said,omitempty"`
	New     []int            `json:"new,omitempty"`
	Hot     [][2]int         `json:"hot,omitempty"`
	Frames  [][2]interface{} `json:"frames,omitempty"`
	IsLast  bool             `json:"is_last,omitempty"`
}

type refusal struct{}

func literal(n node, t reflect.Type) reflect.Value {
	value := reflect.New(t).Elem()
	switch kind := t.Kind(); {
	case kind == reflect.String:
		value.SetString(n.Text)
	case kind == reflect.Bool:
		value.SetBool(n.Text != "0")
	case kind == reflect.Slice:
		bytes := make([]byte, len(n.Bytes))
		for i, b := range n.Bytes {
			bytes[i] = byte(b)
		}
		value.SetBytes(bytes)
	case kind <= reflect.Int64:
		number, _ := strconv.ParseInt(n.Text, 10, 64)
		value.SetInt(number)
	case kind <= reflect.Uintptr:
		number, _ := strconv.ParseUint(n.Text, 10, 64)
		value.SetUint(number)
	default:
		number, _ := strconv.ParseFloat(n.Text, 64)
		value.SetFloat(number)
	}
	return value
}

func evaluate(ops []*operation, n node, args []reflect.Value, isUsed bool) reflect.Value {
	op := ops[*n.Op]
	if op == nil {
		panic(refusal{})
	}
	for _, arg := range n.Args {
		if arg.Op != nil {
			args = append(args, evaluate(ops, arg, nil, true))
		} else if op.IsVariadic {
			args = append(args, literal(arg, op.params[0].reflected))
		} else {
			args = append(args, literal(arg, op.params[len(args)].reflected))
		}
	}
	at = *n.Op
	results := op.run(args)
	if last := len(results) - 1; op.CanFail && !results[last].IsNil() {
		panic(refusal{})
	} else if last < 0 {
		return reflect.Value{}
	} else if isUsed && op.Function != "" && (isNil(results[0]) || last > 0 && results[last].Interface() == false) {
		panic(refusal{})
	}
	// As in a variable, so that methods with pointer receivers can change it.
	value := reflect.New(results[0].Type()).Elem()
	value.Set(results[0])
	for _, step := range n.Steps {
		for i := 0; i < step.Times; i++ {
			evaluate(ops, step, []reflect.Value{value}, false)
		}
	}
	return value
}

func isNil(value reflect.Value) bool {
	return (value.Kind() == reflect.Ptr || value.Kind() == reflect.Interface) && value.IsNil()
}

func attempt(ops []*operation, program node, asked *request, r *reply) {
	defer func() {
		fuel = math.MaxInt64
		if cause := recover(); cause != nil {
			r.End, r.At = "refused", at
			if failure, ok := cause.(runtime.Error); ok {
				r.End, r.Class, r.Message = "threw", "runtime error", failure.Error()
				callers := make([]uintptr, 48)
				frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
				for frame, more := frames.Next(); more; frame, more = frames.Next() {
					r.Frames = append(r.Frames, [2]interface{}{frame.File, frame.Line})
				}
			}
		}
	}()
	fuel = asked.Fuel
	if value := evaluate(ops, program, nil, false); asked.Tell && value.Kind() == reflect.String && value.Len() <= 2048 {
		r.Said = value.String()
	}
}

func run(ops []*operation, program node, asked *request) (r reply) {
	counts, work, stopped = [blocks]uint32{}, 0, ""
	start := time.Now()
	atomic.AddInt64(&turn, 1)
	attempt(ops, program, asked, &r)
	atomic.AddInt64(&turn, 1)
	if stopped != "" {
		r = reply{End: stopped, At: at}
	}
	r.Work, r.Elapsed = work, int64(time.Since(start)/time.Millisecond)
	for block, count := range &counts {
		if count == 0 {
			continue
		}
		feature := block * 4
		for _, step := range [...]uint32{1, 3, 15} {
			if count > step {
				feature++
			}
		}
		if stopped != "" {
			r.Hot = append(r.Hot, [2]int{block, int(count)})
		} else if asked.Learn && r.End != "threw" && !seen[feature] {
			seen[feature], r.New = true, append(r.New, feature)
		}
	}
	if stopped != "" {
		sort.SliceStable(r.Hot, func(i, j int) bool { return r.Hot[i][1] > r.Hot[j][1] })
	}
	return r
}

// Serve answers requests until its input ends.
func Serve() {
	input, output := json.NewDecoder(os.Stdin), bufio.NewWriter(os.Stdout)
	os.Stdin, _ = os.Open(os.DevNull)
	os.Stdout, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	debug.SetMaxStack(256 << 20)
	api := describe()
	forbidDescriptors()
	serving = true
	var ops []*operation
	var asked request
	var replies []reply
	send := func(answer interface{}) error {
		text, _ := json.Marshal(answer)
		fmt.Fprintf(output, "\nforge:%s\n", text)
		return output.Flush()
	}
	go func() {
		end := watch(func() time.Duration { return time.Duration(asked.Seconds * float64(time.Second)) })
		_ = send(append(replies, reply{End: end, At: at, IsLast: true}))
		os.Exit(0)
	}()
	for answer := interface{}(struct{}{}); ; {
		if asked = (request{}); send(answer) != nil || input.Decode(&asked) != nil {
			return
		}
		for _, key := range asked.Use {
			ops = append(ops, api.byKey[key])
		}
		// It answers after a tenth of a second, so that a long silence is one program's doing.
		start := time.Now()
		replies = []reply{}
		for _, program := range asked.Programs {
			if replies = append(replies, run(ops, program, &asked)); time.Since(start) > time.Second/10 {
				break
			}
		}
		if answer = replies; asked.Describe {
			answer = api.operations
		}
	}
}
