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
	var hashOnly, secretKey bool
	command := &cobra.Command{
		Use:   "user NAME",
		Short: "Print a user's table for the configuration file, with its password hashed",
		Long: `Print a [[user]] table to add to the configuration file. It holds a salted hash of
the password, which is asked for on a terminal and otherwise read from standard input.
Each role needs a [[role]] table. A running broker takes the change on SIGHUP.

RocketMQ's clients sign their requests, which no hash can check. With --secret-key the
table holds what is typed, as it is, and the user's name is their access key.`,
		Example: `  towline user ann --role admin >> towline.toml
  towline user billing --role orders < billing.password >> towline.toml
  towline user shop --role orders --secret-key < shop.secret >> towline.toml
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
			if secretKey {
				return printSigningUser(command, userTable{Name: arguments[0], Roles: roles})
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
	command.Flags().BoolVar(&secretKey, "secret-key", false, "give the user a secret key for RocketMQ's clients, in place of a password")
	command.MarkFlagsMutuallyExclusive("role", "hash-only")
	command.MarkFlagsMutuallyExclusive("secret-key", "hash-only")
	return command
}

type userTable struct {
	Name         string   `toml:"name"`
	PasswordHash string   `toml:"password_hash,omitempty"`
	SecretKey    string   `toml:"secret_key,omitempty"`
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

func printSigningUser(command *cobra.Command, user userTable) (err error) {
	user.SecretKey, err = askForSecret(command, "secret key")
	if err != nil {
		return err
	}
	if strings.TrimSpace(user.SecretKey) != user.SecretKey {
		return errors.New("the secret key starts or ends with a space, which the configuration does not keep")
	}
	return printUserTable(command.OutOrStdout(), user)
}

// askForSecret reads and checks a password or a secret key, as what says.
func askForSecret(command *cobra.Command, what string) (string, error) {
	secret, err := readNewSecret(command, what)
	switch {
	case err != nil:
		return "", err
	case secret == "":
		return "", fmt.Errorf("the %s is empty", what)
	case len(secret) > maxPasswordLength:
		return "", fmt.Errorf("the %s is longer than %d bytes", what, maxPasswordLength)
	case strings.ContainsRune(secret, utf8.RuneError) || strings.ContainsFunc(secret, unicode.IsControl):
		return "", fmt.Errorf("the %s must be one line of UTF-8 text, without control characters", what)
	}
	return secret, nil
}

func hashNewPassword(command *cobra.Command) (string, error) {
	password, err := askForSecret(command, "password")
	if err != nil {
		return "", err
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

func readNewSecret(command *cobra.Command, what string) (string, error) {
	terminal, _ := command.InOrStdin().(*os.File)
	if !isTerminal(command.InOrStdin()) {
		// Input that this cuts short is too long in any encoding.
		content, err := io.ReadAll(io.LimitReader(command.InOrStdin(), 4*maxPasswordLength))
		if err != nil {
			return "", err
		}
		return config.DecodeSecret("standard input", content)
	}
	first, err := askUnseen(command.Context(), terminal, command.ErrOrStderr(), strings.ToUpper(what[:1])+what[1:]+": ")
	if err != nil {
		return "", err
	}
	second, err := askUnseen(command.Context(), terminal, command.ErrOrStderr(), "Again: ")
	if err == nil && first != second {
		err = fmt.Errorf("the two %ss differ", what)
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
