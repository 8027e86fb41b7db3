// Package tax adds value-added tax.
package tax

// Gross returns the price in cents with 20% tax.
func Gross(net int) int { return net + net/5 }
