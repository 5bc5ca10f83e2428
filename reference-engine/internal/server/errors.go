package server

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/inferdiff/inferdiff/reference-engine/internal/constrain"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
)

// apiError is an error as the OpenAI API spells it.
type apiError struct {
	status  int
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    string  `json:"code"`
}

type errorBody struct {
	Error *apiError `json:"error"`
}

func (e *apiError) Error() string { return e.Message }

func failure(status int, code, format string, args ...any) *apiError {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return &apiError{status: status, Message: fmt.Sprintf(format, args...), Type: kind, Code: code}
}

// badField blames one field of a request.
func badField(name, code, format string, args ...any) *apiError {
	problem := failure(http.StatusBadRequest, code, format, args...)
	problem.Param = &name
	return problem
}

func contextExceeded(name string, needed, limit int) *apiError {
	return badField(name, "context_length_exceeded",
		"the request needs %d tokens, but the model's maximum context length is %d", needed, limit)
}

// explain gives any error its status and code.
func explain(err error) *apiError {
	if problem, ok := errors.AsType[*apiError](err); ok {
		return problem
	}
	switch {
	case errors.Is(err, scheduler.ErrNonFinite):
		return failure(http.StatusInternalServerError, "non_finite_logits", "%v; the weights may be damaged", err)
	case errors.Is(err, constrain.ErrUnspellable):
		return failure(http.StatusBadRequest, "invalid_value", "%v", err)
	case errors.Is(err, model.ErrTooLong):
		return failure(http.StatusBadRequest, "memory_exceeded", "%v", err)
	case errors.Is(err, scheduler.ErrClosed):
		return failure(http.StatusServiceUnavailable, "shutting_down", "%v", err)
	}
	return failure(http.StatusInternalServerError, "internal_error", "%v", err)
}
