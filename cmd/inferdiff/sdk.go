package main

import _ "github.com/inferdiff/inferdiff/internal/wire/sdk" // for ordinary-client
