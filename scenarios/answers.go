package scenarios

import "github.com/inferdiff/inferdiff/internal/text/strictyaml"

func decodeSecrets(list *strictyaml.Node) (secrets []string, _ error) {
	// Anything shorter would turn up in other replies by chance.
	const shortest = 5
	if list == nil {
		return nil, nil
	}
	if err := expectItems(list, "secrets"); err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		secret, err := item.Word("a secret")
		if err != nil {
			return nil, err
		}
		if len(secret) < shortest {
			return nil, item.Errorf("a secret needs at least %d characters", shortest)
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}

// decodeCalls reads the calls that a step expects. An empty list expects none, and stays apart from nil.
func decodeCalls(list *strictyaml.Node) ([]Call, error) {
	if list == nil {
		return nil, nil
	}
	if err := list.Expect(strictyaml.List, "calls"); err != nil {
		return nil, err
	}
	calls := []Call{}
	for _, item := range list.Items {
		call, err := decodeCall(item)
		if err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	return calls, nil
}

func decodeCall(item *strictyaml.Node) (Call, error) {
	var fields callFields
	if err := item.Decode("a call", &fields); err != nil {
		return Call{}, err
	}
	if fields.Name == "" || fields.Arguments == nil {
		return Call{}, item.Errorf(`a call needs "name" and "arguments"; write arguments: {} for none`)
	}
	return Call{Name: fields.Name, Arguments: string(fields.Arguments.JSON())}, fields.Arguments.Expect(strictyaml.Mapping, "arguments")
}
