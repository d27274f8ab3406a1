// Package verify reads an archive or a proof and reports what is wrong with it.
//
// It needs read access and an [anchor.Trust], and nothing from the program that
// wrote the archive. A verdict is one of three: what could not be checked is
// neither [Valid] nor [Failed], and a failure outranks it.
package verify
