package main

import (
	"github.com/spf13/pflag"

	"github.com/holdfast-audit/holdfast/pipeline"
)

func declareRules(flags *pflag.FlagSet, rules *pipeline.Rules) {
	flags.StringSliceVar(&rules.DigestFields, "digest-fields", nil, "members of unchained events to replace by their digest, by `name`")
	flags.BoolVar(&rules.RefuseVerbatim, "refuse-verbatim", false, "turn away segments with a run that was captured in verbatim mode")
}
