// Package e2e tests the built program against real servers and emulators.
package e2e
