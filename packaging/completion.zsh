#compdef commroof
# The binary knows its own commands and options. Where it offers nothing, file names are completed.
local -a offers
offers=(${(f)"$(${~words[1]} complete -- "${(@)words[1,CURRENT]}" 2>/dev/null)"})
compadd -a offers || _files
