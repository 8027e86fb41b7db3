// Package slug makes names for URLs.
package slug

import "strings"

// Of returns the name in lower case, with dashes.
func Of(name string) string { return strings.ToLower(strings.ReplaceAll(name, " ", "-")) }
