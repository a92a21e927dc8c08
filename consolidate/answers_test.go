//go:build unix

package consolidate

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAShellPassesAdvisedAnswersOnUnchanged(t *testing.T) {
	for _, company := range []string{"North Ltd.", "O'Brien", `Ca$h "n" O'Carry`, "A`B", `A\\B`} {
		printed, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' `+Lookalikes().flagFor(company, true)).Output()
		if want := "--lookalikes\n" + company + "=same"; err != nil || strings.TrimSpace(string(printed)) != want {
			t.Errorf("the shell made %q (%v) of the advice, want %q", printed, err, want)
		}
	}
}
