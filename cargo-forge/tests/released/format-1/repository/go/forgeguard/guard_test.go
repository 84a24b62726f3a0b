// Package forgeguard makes "go test ./..." fail when a locked test was tampered with.
// "cargo forge init" writes this file, and "cargo forge init --remove" deletes it.
package forgeguard

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const notInstalled = "cargo-forge is not on PATH, so the test locks were not checked. " +
	"To install it, run `cargo install --path cargo-forge` in a checkout of cargo forge."

type answer struct {
	ExitCode *int `json:"exit_code"`
	Message  string
	Receipts string
	Data     struct {
		// Arguments for go commands. There are none unless the code under test could end or filter a run unseen.
		Reruns [][]string
	}
}

func TestLocksAreIntact(t *testing.T) {
	stayOutOfTheCache(t)
	binary, err := exec.LookPath("cargo-forge")
	if err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal(notInstalled)
		}
		tellTheTerminal(notInstalled)
		t.Skip(notInstalled)
	}
	start := ask(t, binary, "start", "go")
	if start.Receipts == "" {
		return
	}
	for index, arguments := range start.Data.Reruns {
		rerun := exec.Command("go", arguments...)
		rerun.Dir = ".."
		// A failing test is reported by its own package. Only the output matters here.
		output, _ := rerun.Output()
		if err := os.WriteFile(filepath.Join(start.Receipts, fmt.Sprintf("%d.rerun", index)), output, 0600); err != nil {
			t.Error(err)
		}
	}
	ask(t, binary, "finish", "go", "--receipts", start.Receipts)
}

func ask(t *testing.T, binary string, arguments ...string) answer {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.Command(binary, append([]string{"adapter"}, arguments...)...)
	command.Stderr = &stderr
	output, err := command.Output()
	var reply answer
	if json.Unmarshal(output, &reply) != nil || reply.ExitCode == nil {
		t.Fatalf("cargo-forge gave no verdict on the test locks (%v):\n%s%s", err, output, &stderr)
	}
	if err != nil || *reply.ExitCode != 0 {
		t.Fatalf("\n%s", reply.Message)
	}
	return reply
}

// The test cache trusts modification times and cannot see what another process reads. It keeps no result whose log of
// file accesses is incomplete, so this pads the log with zeros.
func stayOutOfTheCache(t *testing.T) {
	if log := flag.Lookup("test.testlogfile"); log != nil && log.Value.String() != "" {
		if err := os.Truncate(log.Value.String(), 1<<20); err != nil {
			t.Fatalf("cannot keep this result out of the test cache: %v", err)
		}
	}
}

// Without -v, go test drops what a passing package prints.
func tellTheTerminal(message string) {
	if testing.Verbose() {
		return
	}
	for _, name := range []string{"/dev/tty", "CONOUT$"} {
		if terminal, err := os.OpenFile(name, os.O_WRONLY, 0); err == nil {
			fmt.Fprintln(terminal, message)
			terminal.Close()
			return
		}
	}
}
