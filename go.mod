module github.com/towline-mq/towline

go 1.26
