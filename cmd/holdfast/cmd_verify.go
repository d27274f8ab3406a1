package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/verify"
)

func init() { commands = append(commands, verifyCommand) }

// watchFlags say what is asked of an archive beyond being intact.
type watchFlags struct {
	stateFlag
	heads, expect []string
	options       verify.Options
}

func (f *watchFlags) declare(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.heads, "head", nil, "a `head` from an earlier report, which the ledger must still contain")
	flags.Var((*durationValue)(&f.options.MaxAge), "max-age", "fail if the newest anchor is older than this")
	flags.Var((*durationValue)(&f.options.Grace), "grace", "let a gap wait this long for its segment")
	flags.StringArrayVar(&f.expect, "expect", nil, "`AGENT=DURATION`: fail if that agent has been silent for longer")
}

func (f *watchFlags) verifyOptions(ctx context.Context) (o verify.Options, err error) {
	o = f.options
	for _, text := range f.heads {
		head, err := anchor.ParseHead(text)
		if err != nil {
			return o, usagef("--head: %w", err)
		}
		o.Heads = append(o.Heads, head)
	}
	o.Expect = map[string]time.Duration{}
	for _, text := range f.expect {
		var d durationValue
		i := strings.LastIndex(text, "=")
		if i < 1 || d.Set(text[i+1:]) != nil || d == 0 {
			return o, usagef("--expect %q: expected an agent's name and a length of time, such as billing=24h", text)
		}
		o.Expect[text[:i]] = time.Duration(d)
	}
	if o.Quick && len(o.Expect) > 0 {
		return o, usagef("--expect needs the agents' names, which are in the packs that --quick leaves out")
	}
	o.State, err = f.openState(ctx)
	return o, err
}

func verifyCommand(c *cli) *cobra.Command {
	var reader readerFlags
	var watch watchFlags
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check an archive's records, chains and anchors",
		Long: `Check every entry, signature, timestamp, manifest and record of an archive against
the trust file, and its chains for gaps and forks.

The newest head is remembered at --state, so that the next run notices a cut
tail. An auditor gives --head instead, from the last report.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := watch.verifyOptions(cmd.Context())
			if err != nil {
				return err
			}
			r, err := c.verify(cmd.Context(), &reader, options)
			if err != nil {
				return err
			}
			return cmp.Or(c.print(r, func(p page) { p.report(r) }), verdictOf(r.Verdict))
		},
	}
	reader.declare(cmd.Flags())
	watch.declare(cmd.Flags())
	watch.stateFlag.declare(cmd.Flags())
	cmd.Flags().BoolVar(&watch.options.Quick, "quick", false, "check the ledger and the manifests, and read no pack")
	cmd.Flags().BoolVar(&watch.options.Incremental, "incremental", false, "read only the packs since the last run that found all of them sound")
	return cmd
}

func (c *cli) verify(ctx context.Context, reader *readerFlags, options verify.Options) (*verify.Report, error) {
	progress, stop := c.showProgress("verifying")
	defer stop()
	archive, err := reader.openArchive(ctx, progress)
	if err != nil {
		return nil, err
	}
	return archive.Verify(ctx, options), ctx.Err()
}

func (p page) report(r *verify.Report) {
	p.line("%s: %s in %s of %s", heading(r.Verdict), count(r.Records, "record", "records"),
		count(r.Segments, "segment", "segments"), count(r.Chains, "chain", "chains"))
	if r.Head != nil {
		p.field("head", "%s", r.Head)
		if len(r.HeldAgainst) == 0 {
			p.field("held against", "no earlier head, so a cut tail would not have shown")
		}
		for _, head := range r.HeldAgainst {
			p.field("held against", "%s", head)
		}
		p.field("entries", "%d, of which %d not yet sealed by a later one", r.Entries, r.Unsealed)
		p.field("packs", "%d read of %d, %d expired", r.Packs.Read, r.Packs.Total, r.Packs.Expired)
	}
	if !r.NewestAnchor.IsZero() {
		p.field("newest anchor", "%s, %s ago", date(r.NewestAnchor), roughly(max(0, r.CheckedAt.Unix()-r.NewestAnchor.Unix())))
	}
	if d := r.LongestDelay; d != nil {
		p.field("longest delay", "%s from a record's own time to its anchor, in entry %d", roughly(d.Seconds), d.Entry)
	}
	p.field("trust", "%s", r.Trust)
	p.outcome(&r.Outcome)
}
