arrayd_layer(access SOURCES tokens_file.c users.c DEPENDS arrayd_log arrayd_store arrayd_token)
