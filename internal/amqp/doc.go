// Package amqp is the AMQP 1.0 codec.
package amqp
