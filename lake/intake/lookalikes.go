package intake

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakearchive/lakearchive/lake"
	"github.com/lakearchive/lakearchive/lake/entity"
	"github.com/lakearchive/lakearchive/lake/partition"
	"github.com/lakearchive/lakearchive/lake/rule"
)

// Only the user knows whether year=2023.0 beside year=2023 is a job's new spelling, or a second
// code. Rows cannot tell: a rewrite may change them all, and two codes may share them.

// Lookalike is what the user says of a partition key's values that have one [rule.Canonical] form.
type Lookalike string

// The answers. With the zero value, a new value that looks like another stops the run.
const (
	// Same says that they are spellings of one value.
	Same Lookalike = "same"
	// Different says that each is a code of its own.
	Different Lookalike = "different"
)

// Lookalikes holds answers by partition key. In [Answers], the one under the empty key
// is for the keys that are in question and have no answer yet.
type Lookalikes map[string]Lookalike

// ParseLookalikes reads values such as "same" and "year=same". Its error matches [lake.ErrInvalid].
func ParseLookalikes(values []string) (Lookalikes, error) {
	answers := Lookalikes{}
	for _, value := range values {
		at := strings.LastIndex(value, "=")
		key, answer := strings.TrimSpace(value[:max(at, 0)]), Lookalike(strings.ToLower(strings.TrimSpace(value[at+1:])))
		if answer != Same && answer != Different || at >= 0 && key == "" {
			return nil, lake.Invalidf("--lookalikes %q is no answer; write %s or %s, or KEY=%[2]s for one partition key", value, Same, Different)
		}
		if earlier, given := answers[key]; given && earlier != answer {
			return nil, lake.Invalidf("--lookalikes %q contradicts an earlier answer", value)
		}
		answers[key] = answer
	}
	return answers, nil
}

// RememberedLookalikes returns the answers that runs have stored for a dataset.
func RememberedLookalikes(s *entity.Snapshot) (Lookalikes, error) {
	m, err := recall(s)
	return m.Lookalikes, err
}

// Keys returns the keys that have an answer, in order.
func (l Lookalikes) Keys(answer Lookalike) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l)), func(key string) bool { return l[key] != answer })
}

// Codes returns the keys whose answer is [Different], in order.
func (l Lookalikes) Codes() []string { return l.Keys(Different) }

// ApplyTo returns r with guards that follow the answers.
func (l Lookalikes) ApplyTo(r rule.Rule) rule.Rule { return r.WithLookalikes(l.Codes(), l.Keys(Same)) }

// CheckGuard refuses a guard on a partition key without an answer, if the answer would decide which
// of files it matches. The refusal matches [lake.ErrInvalid].
func (l Lookalikes) CheckGuard(g rule.Guard, s *entity.Snapshot, files []entity.File, zone *time.Location) error {
	command := "compact"
	if s.Split {
		command = "split"
	}
	return l.checkGuard(g, files, s.State.Rule, zone, command)
}

func (l Lookalikes) checkGuard(g rule.Guard, files []entity.File, dating *rule.Rule, zone *time.Location, command string) error {
	if l[g.Column] != "" || g.Op != rule.Equal && g.Op != rule.NotEqual {
		return nil
	}
	found := newSpellings(files, l).valuesOf(files, func(entity.File) bool { return false })[rule.CanonicalField(partition.Field{Key: g.Column, Value: g.Value})]
	var doubt string
	switch {
	case len(found) > 1:
		doubt = fmt.Sprintf("the partitions %q and %q both look like the guard's value", found[0].folder, found[1].folder)
	case len(found) == 1 && !g.SurelyNames(found[0].value(), dating, zone):
		doubt = fmt.Sprintf("the partition %q looks like the guard's value, but is spelled otherwise", found[0].folder)
	default:
		return nil
	}
	return lake.Invalidf("%s; if lookalikes are one value, first run %s with --lookalikes %s=%s, and if each is a code of its own, with --lookalikes %[3]s=%[5]s",
		doubt, command, g.Column, Same, Different)
}

// checkGuardsAnswered is [Lookalikes.CheckGuard] for the rule of a split, which decides what expire destroys.
func (p *Plan) checkGuardsAnswered(wanted rule.Rule) error {
	zone, err := wanted.Zone()
	if err != nil || p.exported {
		return err
	}
	for _, g := range wanted.Where {
		if err := p.Lookalikes().checkGuard(g, p.snapshot.Files, &wanted, zone, p.command()); err != nil {
			return p.withAnswersToRepeat(err)
		}
	}
	return nil
}

// withAnswersToRepeat adds to a refusal the answers that only this run has.
func (p *Plan) withAnswersToRepeat(refusal error) error {
	given := maps.Clone(p.Lookalikes())
	maps.DeleteFunc(given, func(key string, answer Lookalike) bool { return p.memory.Lookalikes[key] == answer })
	if len(given) == 0 {
		return refusal
	}
	return fmt.Errorf("%w; give %s again, since a run that stops remembers no answer", refusal, given.flags())
}

// flags writes the answers as the user types them.
func (l Lookalikes) flags() string {
	var flags []string
	for _, key := range slices.Sorted(maps.Keys(l)) {
		flags = append(flags, "--lookalikes "+key+"="+string(l[key]))
	}
	return strings.Join(flags, " ")
}

// looksOf is the same for the partitions that are one, or may be, given the keys that hold codes.
func looksOf(p partition.Path, codes []string) partition.Path {
	fields := rule.Canonical(p).Fields()
	for i, f := range p.Fields() {
		if slices.Contains(codes, f.Key) {
			fields[i] = f
		}
	}
	return partition.Of(fields...)
}

// question is a folder whose value looks like that of another, wherever the two lie.
type question struct {
	key       string
	of, other partition.Path
}

// questions returns one question for each key that needs an answer before the files that
// count as new can be judged.
func (p *Plan) questions(isNew func(entity.File) bool) (open []question) {
	if !slices.ContainsFunc(p.snapshot.Files, isNew) {
		return nil
	}
	values := p.spelled.valuesOf(p.snapshot.Files, isNew)
	for _, key := range p.snapshot.Keys() {
		for _, alike := range values.lookalikes(key) {
			// The first is the one to keep, so a new one after it is the one to ask about.
			at := 1 + slices.IndexFunc(alike[1:], func(s spelling) bool { return s.fresh })
			if p.spelled.answers[key] == "" && (at > 0 || alike[0].fresh) {
				other := alike[0]
				if at == 0 {
					other = alike[1]
				}
				open = append(open, question{key, alike[at].folder, other.folder})
				break
			}
		}
	}
	return open
}

// noteStoredLookalikes tells the user of each key that this run calls the [Same] while it is stored in two spellings.
func (p *Plan) noteStoredLookalikes() (notes []string) {
	for _, key := range p.spelled.answers.Keys(Same) {
		if p.memory.Lookalikes[key] == Same {
			continue
		}
		for _, alike := range p.spelled.valuesOf(p.Remaining(), p.isNew).lookalikes(key) {
			if alike[1].stored {
				notes = append(notes, fmt.Sprintf("%s and %s are both stored, and stay as they are, even if they share rows; from now on a guard on either matches both, "+
					"and new files that replace one replace both; if they are two codes, run %s with --lookalikes %s=%s",
					alike[0].folder, alike[1].folder, p.command(), key, Different))
				break
			}
		}
	}
	return notes
}

// openQuestions is [Plan.questions] for this run. A first split asks about all files.
func (p *Plan) openQuestions() []question {
	return p.questions(func(f entity.File) bool { return p.isFirstSplit() || p.isNew(f) })
}

func (p *Plan) isFirstSplit() bool { return p.answers.Splits && p.snapshot.State.Rule == nil }

// takeLookalikes adds this run's answers to the remembered ones. Only an answer that names
// its key changes an earlier one, so that the answer about one key cannot undo that about another.
func (p *Plan) takeLookalikes() error {
	files, keys, given := p.snapshot.Files, p.snapshot.Keys(), p.answers.Lookalikes
	answers := Lookalikes{}
	maps.Copy(answers, p.memory.Lookalikes)
	for _, typed := range slices.Sorted(maps.Keys(given)) {
		if at := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, typed) }); at >= 0 {
			answers[keys[at]] = given[typed]
		} else if typed != "" {
			return lake.Invalidf("--lookalikes names %q, which is no partition key of %s", typed, p.snapshot.Name)
		}
	}
	p.spelled = newSpellings(files, answers)
	general := given[""]
	if general == "" || p.exported {
		return nil
	}
	open := p.openQuestions()
	if len(open) == 0 { // earlier builds, and a first compaction, have stored lookalikes unasked
		open = p.questions(func(entity.File) bool { return true })
	}
	for _, q := range open {
		answers[q.key] = general
	}
	p.spelled = newSpellings(files, answers)
	p.answerUnused = len(open) == 0 && len(keys) > 0 && !slices.Contains(slices.Collect(maps.Values(answers)), general)
	return nil
}

// checkLookalikesAnswered refuses a new partition that looks like another, until the user has said what that means.
func (p *Plan) checkLookalikesAnswered() error {
	open := p.openQuestions()
	if p.exported || len(open) == 0 {
		return nil
	}
	var others string
	for _, q := range open[1:] {
		others += fmt.Sprintf(", and for %s (%s beside %s)", q.key, q.of, q.other)
	}
	keys := make([]string, len(open))
	for i, q := range open {
		keys[i] = q.key
	}
	return lake.Mark(fmt.Errorf("the new partition %s may be %s in another spelling%s; "+
		"if so, run %s with %s, which compares their files and keeps one spelling; "+
		"if they are two codes, run %[4]s with %[6]s; the answer is remembered for the key %s%s",
		open[0].of, open[0].other, mayDouble, p.command(), p.flagsToAnswer(keys, Same), p.flagsToAnswer(keys, Different), open[0].key, others), ErrRepeats)
}

// flagsToAnswer writes the flags that repeat this run with an answer for keys.
func (p *Plan) flagsToAnswer(keys []string, answer Lookalike) string {
	answers := Lookalikes{}
	for _, key := range keys {
		answers[key] = answer
	}
	flags := answers.flags()
	if p.answers.Rewritten != "" {
		flags += " --rewritten " + string(p.answers.Rewritten)
	}
	if p.answers.AllowDestroyed {
		flags += " --allow-destroyed"
	}
	return flags
}

// checkErasedLookalike refuses f with a question if rows were erased, not in its partition, but in one
// that looks like it. Until the user answers, erasing again could destroy the rows of another code.
func (p *Plan) checkErasedLookalike(reg *register, f entity.File) error {
	var keys []string
	for _, erasure := range reg.erasures(f.Partition, p.Lookalikes().Codes()) {
		open := slices.DeleteFunc(f.Partition.Fields(), func(field partition.Field) bool {
			return !erasure.spellsOtherwise(field) || p.Lookalikes()[field.Key] != "" || p.snapshot.State.Rule.HoldsTime(field.Key)
		})
		if len(open) == 0 {
			return nil
		}
		for _, field := range open {
			keys = append(keys, field.Key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return lake.Mark(lake.Mark(fmt.Errorf("the partition of %s looks like one in which rows were erased, but is spelled otherwise; "+
		"if the two are one, run %s with %s; if they are two codes, run %[2]s with %[4]s",
		f.Name, p.command(), p.flagsToAnswer(keys, Same), p.flagsToAnswer(keys, Different)), ErrDestroyed), ErrRepeats)
}

// Lookalikes returns the remembered answers together with this run's.
func (p *Plan) Lookalikes() Lookalikes { return p.spelled.answers }
