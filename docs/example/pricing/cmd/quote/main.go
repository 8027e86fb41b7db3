// Quote prints the gross price for a net one.
package main

import (
	"fmt"
	"log"
	"os"
	"strconv"

	"example.com/pricing/tax"
)

func main() {
	net, err := strconv.Atoi(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tax.Gross(net))
}
