"""The shapes of requests and answers, for the service and its client."""
