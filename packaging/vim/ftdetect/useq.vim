autocmd BufNewFile,BufRead *.useq set filetype=useq
" A runbook that is run as a command may have no ending.
autocmd BufRead * if getline(1) =~# '^#!.*\<useq\>' | set filetype=useq | endif
