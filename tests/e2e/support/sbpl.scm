; Seatbelt's language, for TinyScheme: each rule prints itself as a line of JSON, but for its
; strings, which are <LENGTH>BYTES. As for Seatbelt, an unknown name is an error.

(define (show . pieces) (for-each display pieces))

(define (show-value value)
  (cond ((string? value) (show "<" (string-length value) ">" value))
        ((symbol? value) (show "\"" value "\""))
        ((pair? value)
         (show "[")
         (show-value (car value))
         (for-each (lambda (item) (show ",") (show-value item)) (cdr value))
         (show "]"))
        ((number? value) (show value))
        (else (error "not a part of a rule:" value))))

(define (allow . parts) (show-value (cons 'allow parts)) (newline))
(define (deny . parts) (show-value (cons 'deny parts)) (newline))
(define (version number) (if (not (= number 1)) (error "unknown version")))
(define (param name)
  (let ((found (assq (string->symbol name) parameters))) (and found (cdr found))))

; Operations, and the words that filters take.
(for-each
 (lambda (name) (eval `(define ,name ',name) (interaction-environment)))
 '(default file-read* file-read-data file-read-metadata file-write* file-write-data
   file-write-create file-write-unlink file-ioctl file-map-executable file-test-existence file-link
   file-clone process-exec process-fork process-info* signal mach-lookup mach-priv-task-port
   sysctl-read sysctl-write iokit-open ipc-posix-sem ipc-posix-shm* ipc-posix-shm-read* pseudo-tty
   network-outbound network-inbound network-bind system-socket system-fcntl system-mac-syscall
   user-preference-read file-write-acl
   self same-sandbox tcp unix-socket message))

; Filters.
(for-each
 (lambda (name) (eval `(define (,name . parts) (cons ',name parts)) (interaction-environment)))
 '(literal subpath prefix regex vnode-type extension global-name sysctl-name sysctl-name-prefix
   target local remote socket-domain socket-protocol ipc-posix-name ipc-posix-name-prefix
   fcntl-command ioctl-command iokit-user-client-class mac-policy-name mac-syscall-number
   preference-domain require-all require-any require-not with))

; TinyScheme folds these to lower case.
(define AF_UNIX 1)
(define AF_INET 2)
(define AF_INET6 30)
(define AF_SYSTEM 32)
(define SYMLINK 'symlink)
(define FIFO 'fifo)
(define DIRECTORY 'directory)
