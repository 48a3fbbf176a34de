// Runs users' scripts for the `groovy` worker. Each line of input and output is one JSON message.
import groovy.json.JsonOutput
import groovy.json.JsonSlurper
import groovy.transform.CompileDynamic
import groovy.transform.CompileStatic
import org.codehaus.groovy.control.CompilerConfiguration

/** Thrown by `data.reject`: the same bytes would fail again. */
class Rejection extends RuntimeException {
    Rejection(String reason) { super(reason) }
}

@CompileStatic
class Channel {
    private final BufferedReader input = new BufferedReader(new InputStreamReader(System.in, 'UTF-8'))
    private final Writer output = new OutputStreamWriter(new FileOutputStream(FileDescriptor.out), 'UTF-8')
    private final JsonSlurper parser = new JsonSlurper()

    Map receive() {
        String line = input.readLine()
        if (line == null) Runtime.runtime.halt(0)
        parser.parseText(line) as Map
    }

    synchronized void send(Map message) {
        output.write(JsonOutput.toJson(message) + '\n')
        if (!message.unanswered) output.flush()
    }

    /** Calls a method of the task's `Work`, in Python, without waiting for it. */
    void tell(String method, List arguments, Map options = [:]) {
        send(call: method, arguments: arguments, options: options, unanswered: true)
    }

    synchronized ask(String method, List arguments = [], Map options = [:]) {
        send(call: method, arguments: arguments, options: options)
        receive().value
    }
}

/** On a plain map, Groovy 5 answers `.properties` by reflection. */
@CompileStatic
class Element extends LinkedHashMap<String, Object> {
    Element(Map fields) { super(fields) }

    static Element of(fields) { fields == null ? null : new Element((Map) fields) }

    Map getProperties() { get('properties') as Map }
}

/** The second argument of `execute`. Groovy gathers named arguments into a leading map. */
@CompileStatic
class Data {
    private Channel channel
    Element element
    String property
    boolean deleted
    Map message
    String idempotencyKey

    Data(Channel channel, Map task) {
        this.channel = channel
        this.element = Element.of(task.get('element'))
        this.property = (String) task.get('property')
        this.deleted = task.get('deleted')
        this.message = (Map) task.get('message')
        this.idempotencyKey = (String) task.get('idempotencyKey')
    }

    Element getSource() { Element.of(channel.ask('source')) }
    Element getOriginal() { Element.of(channel.ask('original')) }
    File getLocalFile() { new File(channel.ask('local_path') as String) }
    File getScratch() { new File(channel.ask('scratch') as String) }
    String getText() { localFile.getText('UTF-8') }

    void set(Map options = [:], String name, value) { channel.tell('set', [name, value], options) }
    void setConcept(String concept) { channel.tell('set_concept', [concept]) }
    void emit(String pipe, Map message = null) { channel.tell('emit', [pipe, message]) }
    void reject(String reason) { throw new Rejection(reason) }
    def entity(Map options = [:], String concept, String title) { channel.ask('entity', [concept, title], options) }
    void relate(Map options = [:], start, String concept, end) { channel.tell('relate', [start, concept, end], options) }

    /** Takes Java's offsets, which count UTF-16 units. */
    void mention(Map options = [:], int start, int end, String concept) {
        channel.tell('mention', [start, end, concept], options)
    }

    void derive(Map options = [:], String dtype, CharSequence text) { channel.tell('derive', [dtype, text as String], options) }
    void derive(Map options = [:], String dtype, File file) { channel.ask('derive_file', [dtype, file.absolutePath], options) }
    void derive(Map options = [:], String dtype, byte[] content) {
        File file = new File(scratch, 'derived.bytes')
        file.bytes = content
        derive(options, dtype, file)
    }
}

/** Fetches the content only if a script reads it. */
@CompileStatic
class Content extends InputStream {
    Data data
    private InputStream opened

    private InputStream file() {
        if (opened == null) opened = new BufferedInputStream(new FileInputStream(data.localFile))
        opened
    }

    int read() { file().read() }
    int read(byte[] buffer, int offset, int length) { file().read(buffer, offset, length) }
    int available() { file().available() }
    void close() { opened?.close() }
}

/** Compiled statically, as each dynamic call would be paid for by every task. */
@CompileStatic
class Host {
    private final Channel channel = new Channel()
    private Map<String, Script> scripts = [:]
    private String current

    void serve() {
        while (true) {
            Map request = channel.receive()
            try {
                channel.send(value: answer(request))
            } catch (Throwable error) {
                Integer line = error.stackTrace.find { it.fileName == 'UserScript.groovy' }?.lineNumber
                boolean rejected = error instanceof Rejection
                channel.send(error: rejected ? error.message : error.toString(), rejected: rejected, script: current, line: line)
            }
        }
    }

    private answer(Map request) {
        if (request.get('load') != null) {
            scripts = load((Map<String, String>) request.get('load'))
        } else if (request.get('ask') != null) {
            List<String> accepting = []
            for (String name : scripts.keySet()) {
                current = name
                if (isHandled(scripts.get(name), Element.of(request.get('ask')), request.get('property'))) accepting.add(name)
            }
            return accepting
        } else {
            current = (String) request.get('execute')
            Data data = new Data(channel, (Map) request.get('data'))
            Content content = new Content(data: data)
            try {
                execute(scripts.get(current), content, data)
            } finally {
                content.close()
            }
        }
        null
    }

    @CompileDynamic
    Map<String, Script> load(Map<String, String> sources) {
        GroovyShell shell = new GroovyShell(new CompilerConfiguration())
        Map<String, Script> loaded = [:]
        for (String name : sources.keySet()) {
            current = name
            Script script = shell.parse(sources.get(name), 'UserScript.groovy')
            script.binding = new Binding()
            ['isHandled(element, property)', 'execute(stream, data)'].each { String signature ->
                if (!script.class.methods.any { signature.startsWith(it.name + '(') && it.parameterCount == 2 }) {
                    throw new Rejection("It does not define $signature.")
                }
            }
            script.run()
            loaded.put(name, script)
        }
        loaded
    }

    @CompileDynamic
    static isHandled(script, element, property) { script.isHandled(element, property) }

    @CompileDynamic
    static void execute(script, stream, data) { script.execute(stream, data) }
}

Host host = new Host()
System.out = System.err
System.in = new ByteArrayInputStream(new byte[0])
host.serve()
