package verify

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/cjson"
	"github.com/holdfast-audit/holdfast/internal/printable"
)

// Format is how an export is written.
type Format string

const (
	// Bundles writes one bundle a line. Of a segment that is selected in part, it
	// writes each stretch of selected records as a bundle of its own.
	Bundles Format = "bundles"
	// Records writes one record a line.
	Records Format = "records"
	// CSV writes one record a row, in a form that a spreadsheet will not run.
	CSV Format = "csv"
)

// excerpt is the records of a segment that are to be written.
type excerpt struct {
	*chain.Segment
	from     int64
	filter   Selection
	chain    chain.Hash
	anchored time.Time
}

func (x excerpt) has(r *chain.Record) bool { return r.Seq >= x.from && x.filter.has(r) }

// each returns how many records it passed to f.
func (x excerpt) each(f func(*chain.Record) error) (count int64, err error) {
	for r, err := range x.Records() {
		if err == nil && x.has(&r) {
			count, err = count+1, f(&r)
		}
		if err != nil {
			return count, err
		}
	}
	return count, nil
}

func (f Format) renderer() (render func(io.Writer, excerpt) (records int64, err error), header string, err error) {
	switch f {
	case Bundles:
		return writeBundles, "", nil
	case Records:
		return writeRecords, "", nil
	case CSV:
		return writeRows, "chain,seq,time,run,eventType,payload,meta,hash,anchored\n", nil
	}
	return nil, "", fmt.Errorf("format %q is not one of bundles, records and csv", f)
}

func endLine(w io.Writer, err error) error {
	if err == nil {
		_, err = io.WriteString(w, "\n")
	}
	return err
}

func writeBundles(w io.Writer, x excerpt) (int64, error) {
	if x.from > x.FirstSeq || x.filter.Run != "" || x.filter.timed() {
		return x.WriteSlices(w, x.has)
	}
	_, err := x.WriteTo(w)
	return x.Count, endLine(w, err)
}

func writeRecords(w io.Writer, x excerpt) (int64, error) {
	return x.each(func(r *chain.Record) error {
		_, err := w.Write(r.Text)
		return endLine(w, err)
	})
}

func writeRows(w io.Writer, x excerpt) (int64, error) {
	// Hidden behind another type, or csv would flush the caller's buffer too.
	rows, id, anchored := csv.NewWriter(struct{ io.Writer }{w}), x.chain.String(), date(x.anchored)
	count, err := x.each(func(r *chain.Record) error {
		var when string
		if r.Time != 0 {
			when = recordTime(int64(min(max(r.Time, -1<<53), 1<<53))).Format("2006-01-02T15:04:05.000Z")
		}
		return rows.Write([]string{
			id, strconv.FormatInt(r.Seq, 10), when, printable.Cell(r.RunID), printable.Cell(r.EventType),
			printable.Cell(string(cjson.Get(r.Text, "payload"))), printable.Cell(string(cjson.Get(r.Text, "meta"))),
			r.Hash.String(), anchored,
		})
	})
	rows.Flush()
	return count, cmp.Or(err, rows.Error())
}
