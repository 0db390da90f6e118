package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/config"
)

const (
	maxPasswordLength = 1024
	spaceInPassword   = "the password starts or ends with a space, which counts as a part of it"
)

func newUserCommand() *cobra.Command {
	var roles []string
	var hashOnly bool
	command := &cobra.Command{
		Use:   "user NAME",
		Short: "Print a user's table for the configuration file, with its password hashed",
		Long: `Print a [[user]] table to add to the configuration file. It holds a salted hash of
the password, which is asked for on a terminal and otherwise read from standard input.
Each role needs a [[role]] table. A running broker takes the change on SIGHUP.`,
		Example: `  towline user ann --role admin >> towline.toml
  towline user billing --role orders < billing.password >> towline.toml
  towline user --hash-only > ann.hash`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, arguments []string) error {
			if len(arguments) == 0 && !hashOnly {
				return usageError("name the user, or ask for --hash-only")
			}
			for _, name := range arguments {
				if err := config.CheckUserName(name); err != nil {
					return usageError("the user's name: %v", err)
				}
			}
			hash, err := hashNewPassword(command)
			if err != nil {
				return err
			}
			if hashOnly {
				_, err = fmt.Fprintln(command.OutOrStdout(), hash)
				return err
			}
			return printUserTable(command.OutOrStdout(), userTable{Name: arguments[0], PasswordHash: hash, Roles: roles})
		},
	}
	command.Flags().StringSliceVar(&roles, "role", nil, "give the user this `ROLE`; repeat it for more")
	command.Flags().BoolVar(&hashOnly, "hash-only", false, "print only the hash, for password_hash_file")
	command.MarkFlagsMutuallyExclusive("role", "hash-only")
	return command
}

type userTable struct {
	Name         string   `toml:"name"`
	PasswordHash string   `toml:"password_hash"`
	Roles        []string `toml:"roles"`
}

// printUserTable starts with a line end, which the file that it is appended to may lack.
func printUserTable(out io.Writer, user userTable) error {
	table, err := toml.Marshal(map[string][]userTable{"user": {user}})
	if err == nil {
		_, err = fmt.Fprintf(out, "\n%s", table)
	}
	return err
}

func hashNewPassword(command *cobra.Command) (string, error) {
	password, err := readNewPassword(command)
	switch {
	case err != nil:
		return "", err
	case password == "":
		return "", errors.New("the password is empty")
	case len(password) > maxPasswordLength:
		return "", fmt.Errorf("the password is longer than %d bytes", maxPasswordLength)
	case strings.ContainsRune(password, utf8.RuneError) || strings.ContainsFunc(password, unicode.IsControl):
		return "", errors.New("the password must be one line of UTF-8 text, without control characters")
	}
	for _, note := range notesOn(password) {
		_, _ = fmt.Fprintln(command.ErrOrStderr(), "towline: note:", note)
	}
	return auth.HashPassword(password)
}

// notesOn says what may keep a client from logging in with a password.
func notesOn(password string) (notes []string) {
	if strings.ContainsFunc(password, func(each rune) bool { return each > unicode.MaxASCII }) {
		notes = append(notes, "the password is not ASCII, so Qpid JMS can log in with it only by SASL PLAIN")
	}
	if _, normalised := amqp.PreparePassword(password); !normalised {
		notes = append(notes, "SASLprep cannot normalise the password, so a client must give exactly these characters")
	}
	if strings.TrimSpace(password) != password {
		notes = append(notes, spaceInPassword)
	}
	return notes
}

func readNewPassword(command *cobra.Command) (string, error) {
	terminal, _ := command.InOrStdin().(*os.File)
	if !isTerminal(command.InOrStdin()) {
		// Input that this cuts short is too long in any encoding.
		content, err := io.ReadAll(io.LimitReader(command.InOrStdin(), 4*maxPasswordLength))
		if err != nil {
			return "", err
		}
		return config.DecodeSecret("standard input", content)
	}
	first, err := askUnseen(command.Context(), terminal, command.ErrOrStderr(), "Password: ")
	if err != nil {
		return "", err
	}
	second, err := askUnseen(command.Context(), terminal, command.ErrOrStderr(), "Again: ")
	if err == nil && first != second {
		err = errors.New("the two passwords differ")
	}
	return first, err
}

// askUnseen reads a line without echo, and gives the terminal its echo back if it is interrupted.
func askUnseen(ctx context.Context, terminal *os.File, prompts io.Writer, prompt string) (string, error) {
	descriptor := int(terminal.Fd())
	state, err := term.GetState(descriptor)
	if err != nil {
		return "", err
	}
	_, _ = fmt.Fprint(prompts, prompt)
	defer func() { _, _ = fmt.Fprintln(prompts) }()
	var line []byte
	read := make(chan error, 1)
	go func() {
		var err error
		line, err = term.ReadPassword(descriptor)
		read <- err
	}()
	select {
	case err := <-read:
		return string(line), err
	case <-ctx.Done():
		_ = term.Restore(descriptor, state)
		return "", errors.New("interrupted")
	}
}
